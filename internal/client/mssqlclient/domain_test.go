package mssqlclient

import (
	"bytes"
	"crypto/hmac"
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-krb5/krb5/crypto"
	"github.com/go-krb5/krb5/crypto/rfc4757"
	"github.com/go-krb5/krb5/iana/errorcode"
	"github.com/go-krb5/krb5/iana/etypeID"
	"github.com/go-krb5/krb5/iana/keyusage"
	"github.com/go-krb5/krb5/iana/msgtype"
	"github.com/go-krb5/krb5/iana/nametype"
	"github.com/go-krb5/krb5/keytab"
	"github.com/go-krb5/krb5/messages"
	"github.com/go-krb5/krb5/service"
	"github.com/go-krb5/krb5/spnego"
	"github.com/go-krb5/krb5/types"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

func utf16Of(ascii string) []byte {
	return []byte(strings.Join(strings.Split(ascii, ""), "\x00") + "\x00")
}

func hmacMD5(key, message []byte) []byte {
	mac := hmac.New(md5.New, key)
	mac.Write(message)
	return mac.Sum(nil)
}

func TestNTLMProvesThePasswordOfADomainUser(t *testing.T) {
	r := newRig(t)
	hash, err := rfc4757.StringToKey(secret)
	r.must(err)
	const nonce, asksForVersion2, emptyTargetInfo = "12345678", "\x01\x00\x88\x00", "\x04\x00\x04\x00\x30\x00\x00\x00\x00\x00\x00\x00"
	zeros := strings.Repeat("\x00", 8)
	server := r.listen(sqlsim.Endpoint{Directory: sqlsim.Directory{Only: true, Negotiate: func(message []byte) ([]byte, string) {
		if kind := message[8]; kind == 1 {
			return []byte("NTLMSSP\x00\x02\x00\x00\x00" + zeros + asksForVersion2 + nonce + zeros + emptyTargetInfo), ""
		}
		response := message[binary.LittleEndian.Uint32(message[24:]):][:binary.LittleEndian.Uint16(message[20:])]
		if bytes.Equal(response[:md5.Size], hmacMD5(hmacMD5(hash, utf16Of("ANNCORP")), append([]byte(nonce), response[md5.Size:]...))) {
			return nil, "ann"
		}
		return nil, ""
	}}})
	r.wantAnn(r.client(server, unverified+`Authentication=ntlm;UID=CORP\ann;PWD=`+secret))
	r.wantFailure(r.client(server, unverified+`Authentication=ntlm;UID=CORP\ann;PWD=x`+secret), false, "refused", "--source-password")
}

const (
	realm  = "CTCAST.TEST"
	cipher = etypeID.AES128_CTS_HMAC_SHA1_96
	// spn has no port, or the driver would look its host up.
	spn = "MSSQLSvc/db"
)

func (r *rig) keysOf(password string, principals ...string) *keytab.Keytab {
	keys := keytab.New()
	for _, principal := range principals {
		r.must(keys.AddEntry(principal, realm, password, time.Now(), 1, cipher))
	}
	return keys
}

// kdc issues tickets to ann, without preauthentication.
type kdc struct{ keys *keytab.Keytab }

func (k kdc) serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		// The client reports whatever goes wrong here.
		var size uint32
		_ = binary.Read(conn, binary.BigEndian, &size)
		request, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
		answer, _ := k.answer(request)
		_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(answer))), answer...))
		_ = conn.Close()
	}
}

func (k kdc) answer(request []byte) ([]byte, error) {
	var first messages.ASReq
	if first.Unmarshal(request) == nil {
		key, _, err := k.keys.GetEncryptionKey(first.ReqBody.CName, realm, 0, cipher)
		if err != nil {
			return new(messages.NewKRBError(first.ReqBody.SName, realm, errorcode.KDC_ERR_C_PRINCIPAL_UNKNOWN, "")).Marshal()
		}
		reply, err := k.issue(first.ReqBody, msgtype.KRB_AS_REP, key, keyusage.AS_REP_ENCPART)
		if err != nil {
			return nil, err
		}
		return (&messages.ASRep{KDCRepFields: reply}).Marshal()
	}
	var second messages.TGSReq
	var proof messages.APReq
	if second.Unmarshal(request) != nil || proof.Unmarshal(second.PAData[0].PADataValue) != nil || proof.Ticket.DecryptEncPart(k.keys, nil) != nil {
		return new(messages.NewKRBError(second.ReqBody.SName, realm, errorcode.KRB_AP_ERR_BAD_INTEGRITY, "")).Marshal()
	}
	reply, err := k.issue(second.ReqBody, msgtype.KRB_TGS_REP, proof.Ticket.DecryptedEncPart.Key, keyusage.TGS_REP_ENCPART_SESSION_KEY)
	if err != nil {
		return new(messages.NewKRBError(second.ReqBody.SName, realm, errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN, "")).Marshal()
	}
	return (&messages.TGSRep{KDCRepFields: reply}).Marshal()
}

func (k kdc) ticket(client, server types.PrincipalName, now time.Time) (messages.Ticket, types.EncryptionKey, error) {
	return messages.NewTicket(client, realm, server, realm, types.NewKrbFlags(), k.keys, cipher, 1, now, now, now.Add(time.Hour), now.Add(time.Hour))
}

func (k kdc) issue(request messages.KDCReqBody, kind int, key types.EncryptionKey, usage uint32) (reply messages.KDCRepFields, err error) {
	now := time.Now().UTC()
	reply = messages.KDCRepFields{PVNO: 5, MsgType: kind, CRealm: realm, CName: request.CName}
	private := messages.EncKDCRepPart{
		Nonce: request.Nonce, Flags: types.NewKrbFlags(), AuthTime: now, StartTime: now, EndTime: now.Add(time.Hour), SRealm: realm, SName: request.SName,
	}
	if reply.Ticket, private.Key, err = k.ticket(request.CName, request.SName, now); err != nil {
		return reply, err
	}
	plain, err := private.Marshal()
	if err == nil {
		reply.EncPart, err = crypto.GetEncryptedData(plain, key, usage, 1)
	}
	return reply, err
}

// accept is the server's side: it names the holder of a valid ticket.
func (k kdc) accept(message []byte) (challenge []byte, login string) {
	var outer spnego.SPNEGOToken
	var inner spnego.KRB5Token
	if outer.Unmarshal(message) != nil || inner.Unmarshal(outer.NegTokenInit.MechTokenBytes) != nil {
		return nil, ""
	}
	if valid, holder, _ := service.VerifyAPREQ(&inner.APReq, service.NewSettings(k.keys)); valid {
		return nil, holder.UserName()
	}
	return nil, ""
}

// ticketCache returns what kinit would leave for ann, in the file's version 4.
func (r *rig) ticketCache(k kdc) []byte {
	ann, granter := types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, "ann"), types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+realm)
	now := time.Now().UTC()
	ticket, key, err := k.ticket(ann, granter, now)
	r.must(err)
	raw, err := ticket.Marshal()
	r.must(err)
	number := func(n int64) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
	data := func(b []byte) []byte { return append(number(int64(len(b))), b...) }
	name := func(p types.PrincipalName) []byte {
		b := slices.Concat(number(int64(p.NameType)), number(int64(len(p.NameString))), data([]byte(realm)))
		for _, part := range p.NameString {
			b = append(b, data([]byte(part))...)
		}
		return b
	}
	start, end := number(now.Unix()), number(now.Add(time.Hour).Unix())
	const noFlagsOrAddresses = 13
	return slices.Concat([]byte{5, 4, 0, 0}, name(ann), name(ann), name(granter), []byte{0, byte(cipher)}, data(key.KeyValue),
		start, start, end, end, make([]byte, noFlagsOrAddresses), data(raw), data(nil))
}

func TestKerberosLogsInByKeytabPasswordOrTicket(t *testing.T) {
	r := newRig(t)
	k := kdc{r.keysOf(secret, "ann", "krbtgt/"+realm, spn)}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	defer func() { r.must(listener.Close()) }()
	go k.serve(listener)
	t.Setenv("KRB5_CLIENT_KTNAME", "")
	t.Setenv("KRB5_CONFIG", r.write(fmt.Appendf(nil, `[libdefaults]
default_realm = %[1]s
default_tkt_enctypes = aes128-cts-hmac-sha1-96
default_tgs_enctypes = aes128-cts-hmac-sha1-96
[realms]
%[1]s = {
kdc = %[2]s
}
`, realm, listener.Addr())))
	server := r.listen(sqlsim.Endpoint{Directory: sqlsim.Directory{Only: true, Negotiate: k.accept}})
	client := func(spn, options string) *Client {
		return r.client(server, unverified+"Authentication=kerberos;krb5-dnslookupkdc=false;ServerSPN="+spn+";"+options)
	}
	keytabOf := func(password string) string {
		content, err := r.keysOf(password, "ann").Marshal()
		r.must(err)
		return "UID=ann@" + realm + ";krb5-keytabfile=" + r.write(content)
	}

	r.wantAnn(client(spn, keytabOf(secret)))
	r.wantAnn(client(spn, "UID=ann;PWD="+secret))
	t.Setenv("KRB5CCNAME", "FILE:"+r.write(r.ticketCache(k)))
	r.wantAnn(client(spn, ""))

	r.wantFailure(client(spn, keytabOf("old")), false, "Kerberos ticket", "keytab or password")
	r.wantFailure(client(spn, "UID=bob;PWD="+secret), false, "KDC_ERR_C_PRINCIPAL_UNKNOWN", "check the user")
	r.wantFailure(client("MSSQLSvc/other", keytabOf(secret)), false, "ServerSPN=")
	r.wantFailure(client(spn, "UID=ann;krb5-keytabfile="+r.write([]byte("\x05\x02\x00\x00\x01\x00"+secret))), true, "damaged", "--source-keytab")
	for _, cutShort := range []string{"", "\x05\x04\x00\x00" + strings.Repeat("\x00\x01\x00\x00", 3)} {
		r.wantFailure(client(spn, "krb5-credcachefile="+r.write([]byte(cutShort))), true, "damaged", "kinit")
	}

	t.Setenv("KRB5CCNAME", "KEYRING:persistent:1000")
	for options, want := range map[string]string{"": "only a file will do", "UID=ann": "--source-keytab FILE"} {
		if _, err := New(settingsOf("Server=db;Database=shop;Authentication=kerberos;" + options)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
