"""The drift report: does the concept drift, and would following it help?"""
