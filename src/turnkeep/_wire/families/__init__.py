"""What is true of a family of models or hosts, through whichever format it is reached."""
