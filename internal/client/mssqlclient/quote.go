package mssqlclient

import "strings"

// QuoteName brackets a name, so that any text stays a name in T-SQL.
func QuoteName(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }
