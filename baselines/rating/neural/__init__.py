"""The networks and attribute models that the UserReg paper compares with on MovieLens."""
