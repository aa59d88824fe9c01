"""Cracks to distresses to scores: ASTM D6433, AASHTO R 85, HPMS and LTPP."""
