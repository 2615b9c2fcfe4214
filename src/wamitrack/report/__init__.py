"""A folder that shows results over their footage in a browser, with no server and no network."""
