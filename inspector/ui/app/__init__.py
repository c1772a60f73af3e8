"""The server and the page that holds the tabs."""
