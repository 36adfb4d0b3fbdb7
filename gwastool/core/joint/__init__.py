"""The mixed model of one trait in several environments. Joined traits count as environments too."""
