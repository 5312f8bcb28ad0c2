"""Reading a delivery against what its feed has shown, and holding it when something is not certain."""
