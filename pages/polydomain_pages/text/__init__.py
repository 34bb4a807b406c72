"""Text formatting of results, without Streamlit."""
