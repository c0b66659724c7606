"""All that exists only to open what earlier releases stored. Today's readers get today's form."""
