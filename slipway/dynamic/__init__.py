"""The resources that pulumi-github lacks, as Pulumi dynamic providers. Pulumi runs them in a process of their own.

Users' state names each provider by its module and class, so neither can be moved or renamed. A provider's instance is
stored too, so it holds nothing.
"""
