package connectorconfig

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/client/credential"
)

// IsURL reports whether an argument is the address of Kafka Connect, and not a file.
func IsURL(argument string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(argument), "://")
	return found && (scheme == "http" || scheme == "https")
}

// Shown returns a file's name, or a URL without its login.
func Shown(argument string) string {
	switch {
	case !IsURL(argument):
		return argument
	case lateAtSign.MatchString(argument):
		return "the URL"
	}
	return cmp.Or(withoutSecrets(argument), "the URL")
}

// lateAtSign finds a password with an unescaped /, ? or #, of which the rest would pass for a path.
var lateAtSign = regexp.MustCompile(`://[^/?#]*[/?#].*@`)

// Fetch asks Kafka Connect's REST API for the connector at .../connectors/NAME, or for
// all connectors if the URL has no name. It only reads.
func Fetch(ctx context.Context, rawURL string, login credential.HTTP) ([]Definition, error) {
	connectors, err := fetch(ctx, rawURL, login)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Shown(rawURL), err)
	}
	return connectors, nil
}

// connectorStatus is the answer to GET /connectors/NAME/status.
type connectorStatus struct{ Connector struct{ State string } }

func fetch(ctx context.Context, rawURL string, login credential.HTTP) ([]Definition, error) {
	address, err := url.Parse(rawURL)
	if err != nil || address.Host == "" || lateAtSign.MatchString(rawURL) {
		return nil, errors.New("it is not valid; write it as https://HOST:8083/connectors/NAME, with %40 for an @, and give a password as CTCAST_CONNECT_PASSWORD")
	}
	transport, err := login.Transport(rawURL, "--connect")
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: transport, Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	defer client.CloseIdleConnections()
	root, rest, _ := strings.Cut(address.Path+"/", "/connectors/")
	name, _, _ := strings.Cut(rest, "/")
	address.Path, address.RawPath, address.RawQuery = strings.TrimRight(root, "/")+"/connectors", "", ""

	type described struct {
		Info   json.RawMessage
		Status connectorStatus
	}
	all := map[string]*described{}
	if name == "" {
		address.RawQuery = "expand=info&expand=status"
		err = getJSON(ctx, client, address, &all)
	} else {
		all[name] = &described{}
		address.Path += "/" + name
		err = getJSON(ctx, client, address, &all[name].Info)
		if err == nil {
			address.Path += "/status"
			err = getJSON(ctx, client, address, &all[name].Status)
		}
	}
	if err != nil {
		return nil, err
	}
	var connectors []Definition
	for _, name := range slices.Sorted(maps.Keys(all)) {
		d := cmp.Or(all[name], &described{})
		own, err := parseJSON(d.Info)
		if err != nil {
			return nil, errNotConnect
		}
		connectors = append(connectors, Definition{Own: own, Running: !slices.Contains([]string{"STOPPED", "PAUSED"}, d.Status.Connector.State)})
	}
	return forSQLServer(connectors)
}

var errNotConnect = errors.New("the answer is not Kafka Connect's; check the port, which by default is 8083, and name one connector, as in /connectors/NAME")

// getJSON never repeats an answer, as connectors' passwords are in it.
func getJSON[T any](ctx context.Context, client *http.Client, address *url.URL, into *T) error {
	const maxAnswerBytes = 32 << 20
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		if explained := credential.ExplainTLS(err, "Kafka Connect", "--connect"); explained != nil {
			return explained
		}
		return fmt.Errorf("cannot reach Kafka Connect: %w; check the URL, or save the connector's configuration and give that file", cmp.Or(errors.Unwrap(err), err))
	}
	defer func() { _ = response.Body.Close() }() // it has only been read
	switch code := response.StatusCode; code {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("the login was refused (HTTP %d); give --connect-user and CTCAST_CONNECT_PASSWORD, or --connect-token-file", code)
	case http.StatusNotFound:
		return errors.New("there is no such connector (HTTP 404); GET /connectors lists their names")
	default:
		return fmt.Errorf("the answer was HTTP %d; check that this is the final address of Kafka Connect, and try again", code)
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return fmt.Errorf("the answer broke off: %w; try again", err)
	case len(answer) > maxAnswerBytes:
		return errors.New("the answer is over the limit of 32 MiB; name one connector, as in /connectors/NAME")
	case json.Unmarshal(answer, into) != nil:
		return errNotConnect
	}
	return nil
}
