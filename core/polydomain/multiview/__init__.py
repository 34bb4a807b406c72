"""Two views of the same rows, mapped into one space (Beijbom's survey, section 7)."""
