version: 1.1
kind: component
name: mnist
termination: {maxRetries: 2}
run:
  kind: tfjob
  cleanPodPolicy: All
  schedulingPolicy:
  chief:
  ps:
    container: {image: "mnist:1"}
  worker:
    replicas: 2
    container:
      image: mnist:1
      args: [--steps, 100]
      env: [{name: VERSION, value: "1.10"}]
      resources: {limits: {memory: 1Gi, nvidia.com/gpu: 1}}
