"""Domain adaptation: a labelled source domain, and a target domain with few labels or none (Beijbom, 2012)."""
