"""Plotly figures, built from arrays and analysis results, independently of Streamlit."""
