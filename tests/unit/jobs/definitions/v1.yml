apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: mnist
spec:
  runPolicy:
    cleanPodPolicy: All
    backoffLimit: 2
  tfReplicaSpecs:
    PS:
      restartPolicy: OnFailure
      template:
        spec:
          containers:
            - name: tensorflow
              image: mnist:1
    Worker:
      replicas: 2
      restartPolicy: OnFailure
      template:
        spec:
          containers:
            - name: tensorflow
              image: mnist:1
              args: [--steps, "100"]
              env:
                - name: VERSION
                  value: "1.10"
              resources:
                limits:
                  memory: 1Gi
                  nvidia.com/gpu: 1
