"""HTML reports, PowerPoint decks and exported scripts."""
