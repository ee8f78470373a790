package credential

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
)

const maxPEMBytes = 1 << 20

// TLS names the files for an encrypted connection. The zero TLS trusts this
// machine's authorities, and presents no certificate.
type TLS struct {
	CA, ServerName string
	// Key may be empty if Cert holds it too.
	Cert, Key string
}

// Config reads the files. The client's certificate is read again for each
// connection. Errors name settings by their prefix, such as --kafka.
func (t TLS) Config(prefix string) (*tls.Config, error) {
	config := &tls.Config{ServerName: t.ServerName, MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		authorities, err := ReadCertificates(t.CA)
		if err != nil {
			return nil, fmt.Errorf("%s-ca: %w", prefix, err)
		}
		config.RootCAs = x509.NewCertPool()
		for _, authority := range authorities {
			config.RootCAs.AddCert(authority)
		}
	}
	if t.Cert == "" {
		if t.Key != "" {
			return nil, fmt.Errorf("%s-key needs its certificate; add %[1]s-cert", prefix)
		}
		return config, nil
	}
	pair, err := t.readPair(prefix)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		// The certificate and the key are replaced one after the other. The last good pair is
		// used until both are new.
		if fresh, err := t.readPair(prefix); err == nil {
			pair = fresh
		}
		return pair, nil
	}
	return config, nil
}

const convertAdvice = "convert a Java or PKCS #12 store with keytool or openssl"

// ReadCertificates reads a file in PEM or DER, whatever its name. It skips the
// certificates of a bundle that Go cannot parse.
func ReadCertificates(path string) (certificates []*x509.Certificate, err error) {
	text, err := readText(path, maxPEMBytes)
	if err != nil {
		return nil, err
	}
	if der, err := x509.ParseCertificates([]byte(text)); err == nil && len(der) > 0 {
		return der, nil
	}
	fault := errors.New("the file holds no certificate in PEM or DER; " + convertAdvice)
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, certificate)
		} else {
			fault = fmt.Errorf("the file's certificate cannot be read (%w); have it issued again", err)
		}
	}
	if certificates == nil {
		return nil, fault
	}
	return certificates, nil
}

func (t TLS) readPair(prefix string) (*tls.Certificate, error) {
	cert, err := readText(t.Cert, maxPEMBytes)
	if err != nil {
		return nil, fmt.Errorf("%s-cert: %w", prefix, err)
	}
	key, err := readText(cmp.Or(t.Key, t.Cert), maxPEMBytes)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s-key: %w", prefix, err)
	case !strings.Contains(cert, "BEGIN CERTIFICATE"):
		return nil, fmt.Errorf("%s-cert: the file holds no certificate in PEM; %s", prefix, convertAdvice)
	case !strings.Contains(key, "PRIVATE KEY"):
		return nil, fmt.Errorf("%s-cert needs its private key; give that, in PEM, as %[1]s-key", prefix)
	case strings.Contains(key, "BEGIN ENCRYPTED") || strings.Contains(key, "Proc-Type: 4,ENCRYPTED"):
		return nil, fmt.Errorf("%s-key: the key has a passphrase; remove that with `openssl pkey`", prefix)
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return nil, fmt.Errorf("%s-cert and %[1]s-key are not a pair (%w); give the key for which the certificate was made", prefix, err)
	}
	return &pair, nil
}

// ExplainTLS returns what is wrong with either side's certificate, or nil if err
// is about something else. The peer is a phrase such as "the broker at k:9093".
func ExplainTLS(err error, peer, prefix string) *Error {
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		return Permanent("%s has a certificate for another name (%s); use a name that is in it, or give one as %s-server-name", peer, wrong, prefix)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return Permanent("%s is not trusted (%s); renew its certificate, or correct this machine's clock", peer, invalid)
	}
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Permanent("%s is not trusted (%s); give the certificate of its authority as %s-ca", peer, unverified.Err, prefix)
	}
	// crypto/tls has no exported type for an alert from the peer.
	alert, ok := errors.AsType[*net.OpError](err)
	if !ok || alert.Op != "remote error" {
		return nil
	}
	if text := alert.Err.Error(); !strings.Contains(text, "certificate") && !strings.Contains(text, "handshake failure") {
		return nil
	}
	return Permanent("%s wants a client certificate that it trusts (%s); give one that has not expired as %s-cert and %[3]s-key", peer, alert.Err, prefix)
}
