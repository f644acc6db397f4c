"""All use of numba, and the declared arrays that compiled code works on."""
