# Each node's running kubelet supplies the defaults. A key set here overrides them on every node.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cpuManagerPolicyOptions:
  strict-cpu-reservation: "true"
