"""A file for each old format of pickle, whose `upgrade` rewrites it in the terms of the next."""
