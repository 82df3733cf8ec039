"""Reports as HTML, DOCX, CSV and JSON Lines. Each format imports its libraries only when it is used."""
