package sqlserver

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/microsoft/go-mssqldb/msdsn"
)

const urlForm = "write it as sqlserver://user@host:1433?database=shop"

// parseURL never repeats the URL in an error, as it may hold a password.
func parseURL(raw, password string, timeout time.Duration) (msdsn.Config, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Fragment != "" {
		return msdsn.Config{}, errors.New("--source is not a valid URL; " + urlForm +
			", and give a password with special characters as --source-password")
	}
	if u.Scheme != "sqlserver" || u.Hostname() == "" {
		return msdsn.Config{}, errors.New("--source does not name a SQL Server; " + urlForm)
	}
	given, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return msdsn.Config{}, errors.New("the options in --source are malformed; separate them with &, and percent-encode ; and %")
	}
	options := url.Values{"encrypt": {"true"}, "app name": {"ctcast"}, "packet size": {"32767"}}
	for name, values := range given {
		options[strings.ToLower(name)] = values
	}
	if options.Get("database") == "" {
		return msdsn.Config{}, errors.New("--source names no database; " + urlForm)
	}
	// The driver ignores any other spelling, and would connect to the primary.
	if strings.EqualFold(options.Get("applicationintent"), "ReadOnly") {
		options.Set("applicationintent", "ReadOnly")
	}
	// These would change values, or write them to a log.
	for _, name := range []string{"guid conversion", "timezone", "log"} {
		options.Del(name)
	}
	u.RawQuery = options.Encode()

	settings, err := msdsn.Parse(u.String())
	if err != nil {
		return msdsn.Config{}, fmt.Errorf("an option in --source is wrong: %w", err)
	}
	if password != "" {
		settings.Password = password
	}
	// Despite its name, this is a deadline on every read and write.
	settings.ConnTimeout = timeout
	settings.DisableRetry = true
	return settings, nil
}
