"""Runs on each GPU machine of a pool. It needs the standard library and boto3, both of which the AMI ships."""
