package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"math/big"
)

// IssueChanged is Issue for a certificate with a fault. The zero authority
// makes a self-signed one.
func (authority Identity) IssueChanged(change func(*x509.Certificate)) Identity {
	template := newTemplate("server")
	template.DNSNames = []string{ServerName}
	change(template)
	return authority.sign(template)
}

// Presented returns an identity as a server presents it.
func Presented(i Identity) *tls.Certificate {
	return &tls.Certificate{Certificate: [][]byte{i.certificate.Raw}, PrivateKey: i.key}
}

// NegativeSerial returns a self-signed certificate with a negative serial
// number. Go will not sign one, so its signature is wrong too.
func NegativeSerial() *tls.Certificate {
	serial := []byte("\x7fserial")
	made := Presented(Identity{}.IssueChanged(func(c *x509.Certificate) { c.SerialNumber = new(big.Int).SetBytes(serial) }))
	der := made.Certificate[0]
	der[bytes.Index(der, serial)] |= 0x80
	return made
}
