package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/ctcast/ctcast/internal/client/credential"
)

// Mechanism is a way to log in with SASL. The empty Mechanism means no login.
type Mechanism string

// The mechanisms, as --kafka-sasl names them.
const (
	Plain       Mechanism = "plain"
	ScramSHA256 Mechanism = "scram-sha-256"
	ScramSHA512 Mechanism = "scram-sha-512"
	OAuth       Mechanism = "oauth"
	MSKIAM      Mechanism = "msk-iam"
)

// MechanismNamed returns the mechanism that Kafka knows by a name, if ctcast has it.
func MechanismNamed(name string) (Mechanism, bool) {
	mechanism, ok := map[string]Mechanism{
		"PLAIN": Plain, "SCRAM-SHA-256": ScramSHA256, "SCRAM-SHA-512": ScramSHA512, "OAUTHBEARER": OAuth, "AWS_MSK_IAM": MSKIAM,
	}[strings.ToUpper(name)]
	return mechanism, ok
}

// login is a SASL mechanism, together with what is needed to explain its failures.
type login struct {
	mechanism sasl.Mechanism
	// presents names the credential in the message of a refusal, and remedy ends that message.
	presents, remedy string
	// renew discards the present credentials. It is nil unless they expire.
	renew func()
	// accepted is true once a broker has accepted this login, which shows that its settings are right.
	accepted atomic.Bool
}

// newLogin returns nil if there is no mechanism.
func newLogin(a Access) (*login, error) {
	takesPassword := a.SASL == Plain || a.SASL == ScramSHA256 || a.SASL == ScramSHA512
	switch {
	case !takesPassword && (a.User != "" || a.Password.Text != ""):
		return nil, errors.New("--kafka-user and --kafka-password need --kafka-sasl plain, scram-sha-256 or scram-sha-512")
	case a.SASL != OAuth && (a.Bearer != credential.Bearer{} || len(a.Extensions) > 0):
		return nil, errors.New("--kafka-token and the --kafka-oauth settings need --kafka-sasl oauth")
	case takesPassword:
		return passwordLogin(a)
	case a.SASL == OAuth:
		return tokenLogin(a)
	case a.SASL == MSKIAM:
		return iamLogin()
	}
	return nil, nil
}

func passwordLogin(a Access) (*login, error) {
	if a.User == "" || a.Password.Text == "" {
		return nil, fmt.Errorf("--kafka-sasl %s needs --kafka-user, and --kafka-password-file or CTCAST_KAFKA_PASSWORD", a.SASL)
	}
	l := &login{
		presents: fmt.Sprintf("the password of user %q", a.User),
		remedy:   "check --kafka-user, --kafka-password and --kafka-sasl" + credential.PasswordHint(a.Password.Text),
	}
	salted := func(context.Context) (scram.Auth, error) {
		return scram.Auth{User: a.User, Pass: a.Password.Current()}, nil
	}
	switch a.SASL {
	case ScramSHA256:
		l.mechanism = scram.Sha256(salted)
	case ScramSHA512:
		l.mechanism = scram.Sha512(salted)
	default:
		if strings.ContainsRune(a.Password.Text, 0) {
			return nil, errors.New("--kafka-password has a NUL character, which --kafka-sasl plain cannot send; check its file's encoding")
		}
		l.mechanism = plain.Plain(func(context.Context) (plain.Auth, error) {
			return plain.Auth{User: a.User, Pass: a.Password.Current()}, nil
		})
	}
	return l, nil
}

// extensionForm is the syntax of a SASL extension in RFC 7628.
var extensionForm = regexp.MustCompile(`^([A-Za-z]+)=([ -~]+)$`)

func tokenLogin(a Access) (*login, error) {
	extensions := map[string]string{}
	for _, extension := range a.Extensions {
		parts := extensionForm.FindStringSubmatch(extension)
		if parts == nil || parts[1] == "auth" {
			return nil, errors.New("--kafka-oauth-extensions: write each as name=value, with only letters in the name, as in logicalCluster=lkc-1")
		}
		extensions[parts[1]] = parts[2]
	}
	tokens, err := a.Bearer.Tokens(flagPrefix)
	if err != nil {
		return nil, err
	}
	l := &login{presents: "the access token", remedy: "it may have expired, or check --kafka-oauth-extensions, " + tokens.Setting, renew: tokens.Refused}
	l.mechanism = oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := tokens.Token(ctx)
		return oauth.Auth{Token: token, Extensions: extensions}, credential.TemporaryIf(l.accepted.Load(), err)
	})
	return l, nil
}

// refused explains a broker's refusal of the login. For a password the error is
// permanent. For credentials that expire, it is temporary if they have ever worked.
func (l *login) refused(broker, reason string) error {
	// Amazon MSK limits logins in this way.
	if strings.Contains(strings.ToLower(reason), "too many connect") {
		return credential.Temporary("%s turned the login away (%.300q); if this lasts, lower the rate of connections to it", broker, reason)
	}
	err := credential.Permanent("%s refused %s (%.300q); %s", broker, l.presents, reason, l.remedy).Because(kerr.SaslAuthenticationFailed)
	if l.renew == nil {
		return err
	}
	l.renew()
	return credential.TemporaryIf(l.accepted.Load(), err)
}

// notEnabled explains a listener that takes other mechanisms, or none.
func (l *login) notEnabled(broker string, enabled []string) error {
	var ours []string
	for _, name := range enabled {
		if mechanism, ok := MechanismNamed(name); ok {
			ours = append(ours, string(mechanism))
		}
	}
	remedy := "set --kafka-sasl to " + strings.Join(ours, " or ")
	switch {
	case len(enabled) == 0:
		return credential.Permanent("%s takes no SASL login on that port; leave out --kafka-sasl, or give another port in --brokers", broker)
	case len(ours) == 0:
		remedy = "enable a mechanism on that port that --kafka-sasl supports"
	}
	return credential.Permanent("%s has not enabled %s on that port, only %.200q; %s", broker, l.mechanism.Name(), enabled, remedy)
}
