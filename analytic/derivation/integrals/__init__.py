"""Numerical integration and summation of what no rule removes. Both give weighted nodes."""
