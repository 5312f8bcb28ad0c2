"""The console's Streamlit widgets, and the server that runs them."""
