"""What follows an audit: write a clean store, and compare two stores."""
