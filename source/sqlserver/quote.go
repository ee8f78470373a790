package sqlserver

import "strings"

func quoteName(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }

func quoteText(text string) string { return "N'" + strings.ReplaceAll(text, "'", "''") + "'" }
