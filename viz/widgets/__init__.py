"""What a notebook shows and a file keeps: pictures, steppers and the exported page.

A stepper is recorded once, as JSON, and the scripts in web/ play it in any page.
"""
