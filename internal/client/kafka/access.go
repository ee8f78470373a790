package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/credential"
)

// flagPrefix starts the names of Access's settings.
const flagPrefix = "--kafka"

// Access is how connections to a cluster are encrypted and log in. The zero
// Access does neither.
type Access struct {
	// Encrypt is nil if --kafka-tls was not given. Connections are then encrypted if TLS has
	// any setting, or the login is to Amazon MSK.
	Encrypt *bool
	TLS     credential.TLS

	SASL     Mechanism
	User     string
	Password credential.Secret
	Bearer   credential.Bearer
	// Extensions are sent with an access token. Each has the form name=value.
	Extensions []string
}

// Options checks the settings and reads their files, but makes no connection.
// Clients that are given the same options share their access tokens.
func (a Access) Options() ([]kgo.Opt, error) {
	encrypt, err := a.encrypts()
	if err != nil {
		return nil, err
	}
	d := &dialer{}
	d.login, err = newLogin(a)
	if err != nil {
		return nil, err
	}
	if encrypt {
		d.tls, err = a.TLS.Config(flagPrefix)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case d.login != nil && !encrypt && a.Encrypt == nil:
		return nil, fmt.Errorf("--kafka-sasl %s would log in over an unencrypted connection; add --kafka-tls, or --kafka-tls=false to do so anyway", a.SASL)
	case d.login != nil:
		return []kgo.Opt{kgo.Dialer(d.dial), kgo.SASL(d.login.mechanism)}, nil
	case encrypt:
		return []kgo.Opt{kgo.Dialer(d.dial)}, nil
	}
	return nil, nil
}

func (a Access) encrypts() (bool, error) {
	hasFiles := a.TLS != credential.TLS{}
	switch {
	case a.Encrypt == nil:
		return hasFiles || a.SASL == MSKIAM, nil
	case !*a.Encrypt && hasFiles:
		return false, errors.New("--kafka-tls is false, yet --kafka-ca, --kafka-cert, --kafka-key or --kafka-server-name is set; remove one or the other")
	}
	return *a.Encrypt, nil
}
