"""The resources that pulumi-github lacks, as Pulumi dynamic providers.

They run on the machine that deploys, in a process that Pulumi starts beside the program's.
Users' state names each provider by its module and class, so neither can be moved or renamed. A provider's instance is
stored too, so it holds nothing.
"""
