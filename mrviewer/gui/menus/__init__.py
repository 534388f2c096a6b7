"""The window's commands, and the menus, toolbar and sheet of keys that are made from them."""
