name: Log in
description: Logs in to Docker Hub, or to another registry that takes a password
inputs:
  registry: {description: "The host, if it is not Docker Hub", default: ""}
  username: {description: The account, required: true}
  password: {description: Its token, required: true}
runs:
  using: composite
  steps:
    - name: Log in
      uses: docker/login-action@4907a6ddec9925e35a0a9e82d7399ccc52663121 # v4.1.0
      with:
        registry: ${{ inputs.registry }}
        username: ${{ inputs.username }}
        password: ${{ inputs.password }}
