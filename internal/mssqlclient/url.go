// Package mssqlclient holds what every connection to SQL Server shares: how its
// URL is read, its secure defaults, and what the server's errors mean.
package mssqlclient

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/microsoft/go-mssqldb/msdsn"
)

const urlForm = "write it as sqlserver://user@host:1433?database=shop"

// Flags names, in errors, the settings from which a connection was made.
type Flags struct {
	// Password is empty if the password can only be given in the URL.
	URL, Password string
}

// ParseURL never repeats the URL in an error, as it may hold a password.
func (f Flags) ParseURL(raw, password string, timeout time.Duration) (msdsn.Config, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Fragment != "" {
		return msdsn.Config{}, fmt.Errorf("%s is not a valid URL; %s, and %s", f.URL, urlForm, f.passwordAdvice())
	}
	if u.Scheme != "sqlserver" || u.Hostname() == "" {
		return msdsn.Config{}, fmt.Errorf("%s does not name a SQL Server; %s", f.URL, urlForm)
	}
	given, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return msdsn.Config{}, fmt.Errorf("the options in %s are malformed; separate them with &, and percent-encode ; and %%", f.URL)
	}
	options := url.Values{"encrypt": {"true"}, "app name": {"ctcast"}, "packet size": {"32767"}}
	for name, values := range given {
		options[strings.ToLower(name)] = values
	}
	if options.Get("database") == "" {
		return msdsn.Config{}, fmt.Errorf("%s names no database; %s", f.URL, urlForm)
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
		return msdsn.Config{}, fmt.Errorf("an option in %s is wrong: %w", f.URL, err)
	}
	if password != "" {
		settings.Password = password
	}
	// Despite its name, this is a deadline on every read and write.
	settings.ConnTimeout = timeout
	settings.DisableRetry = true
	return settings, nil
}

func (f Flags) passwordAdvice() string {
	if f.Password == "" {
		return "percent-encode special characters in the password"
	}
	return "give a password with special characters as " + f.Password
}
