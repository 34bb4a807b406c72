"""The terms of the training objective: losses, empirical risks, penalties and factorisations."""
