"""The likelihood of one data set under its model, for each structure that its errors can have."""
