"""What is declared on a repo in GitHub."""
