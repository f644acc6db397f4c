"""The drift report: does the concept drift, and would following it help?"""

# It exports the report and also holds the replay that the report runs on, so it must load first.
import skdrift.evaluate  # noqa: F401
