"""Gemini generateContent, on the Gemini API and on Vertex."""
