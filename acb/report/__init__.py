"""What users read and share: the terminal's answer, the exported files, the Skill zips and the sliders."""
