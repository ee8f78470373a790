// Package pki makes certificates for servers and clients on loopback.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// ServerName is in every certificate, beside the address 127.0.0.1.
const ServerName = "localhost"

// Identity is a certificate and its key, in PEM.
type Identity struct {
	Cert, Key string

	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority returns a self-signed identity that can issue others.
func NewAuthority() Identity {
	template := newTemplate("test authority " + rand.Text())
	template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	return Identity{}.sign(template)
}

// Issue returns an identity that is good for a server or a client.
func (authority Identity) Issue(commonName string) Identity {
	template := newTemplate(commonName)
	template.DNSNames, template.IPAddresses = []string{ServerName}, []net.IP{net.IPv4(127, 0, 0, 1)}
	return authority.sign(template)
}

// Server returns the settings of a server that the authority vouches for, and
// that treats client certificates as told.
func (authority Identity) Server(clients tls.ClientAuthType) *tls.Config {
	server, trusted := authority.Issue("server"), x509.NewCertPool()
	trusted.AddCert(authority.certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{server.certificate.Raw}, PrivateKey: server.key}},
		ClientAuth:   clients, ClientCAs: trusted,
	}
}

func newTemplate(commonName string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: commonName},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature,
	}
}

func (authority Identity) sign(template *x509.Certificate) Identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if authority.key == nil {
		authority.certificate, authority.key = template, key
	}
	der := must(x509.CreateCertificate(rand.Reader, template, authority.certificate, key.Public(), authority.key))
	return Identity{
		Cert:        string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})),
		certificate: must(x509.ParseCertificate(der)), key: key,
	}
}

// must is for steps whose inputs are all made here.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
