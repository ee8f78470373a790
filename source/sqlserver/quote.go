package sqlserver

import "strings"

func quoteText(text string) string { return "N'" + strings.ReplaceAll(text, "'", "''") + "'" }
