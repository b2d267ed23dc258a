"""Work on stored sessions that the command line and the session picker share: search, export and salvage."""
