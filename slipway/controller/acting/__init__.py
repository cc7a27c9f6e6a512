"""The last step of a pass: the actions are carried out. A pool that is removed is drained here too."""
