- IMAGE_NAME: peft-cpu
  TARGET: compile-image
  TAGS: [acme/peft-cpu:latest]
  BUILD: {dockerfile: docker/peft-cpu/Dockerfile, context: docker/peft-cpu}
- IMAGE_NAME: peft-gpu
  TARGET: build-image
  TAGS: [acme/peft-gpu:latest]
  BUILD: {dockerfile: docker/peft-gpu/Dockerfile, context: docker/peft-gpu}
