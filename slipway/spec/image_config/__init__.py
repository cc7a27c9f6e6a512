"""The image config, which jobs, gen_docker_matrix.py and Slipway itself all read with `entries`.

It is a YAML list of maps. IMAGE_NAME names an image, TAGS lists its production references, TARGET is its Dockerfile
stage, a BUILD map says how to build it, and every other key is a build argument. Values stay as typed, so 3.10 is not
3.1. `image` and `tags` need only the standard library.
"""
