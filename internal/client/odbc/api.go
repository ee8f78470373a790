package odbc

import (
	"fmt"
	"sync"
)

// The constants of sql.h and sqlext.h.
const (
	success         = 0
	successWithInfo = 1
	noData          = 100

	handleEnv  = 1
	handleConn = 2
	handleStmt = 3

	attrRowBindType    = 5
	attrRowsFetchedPtr = 26
	attrRowArraySize   = 27
	attrAutocommit     = 102
	attrLoginTimeout   = 103
	attrIsolation      = 108
	attrVersion        = 200
	attrConnectionDead = 1209

	version3 = 3

	readCommitted  = 2
	repeatableRead = 4
	serializable   = 8

	commit   = 0
	rollback = 1

	closeCursor = 0
	unbind      = 2
	resetParams = 3

	paramInput = 1

	nullData = -1
	noTotal  = -4
)

// cType is the form in which a value crosses to or from the driver.
type cType int16

const (
	cChar   cType = 1
	cDouble cType = 8
	cBinary cType = -2
	cBit    cType = -7
	cWide   cType = -8
	cInt64  cType = -25
)

// sqlType is the type of a column or parameter.
type sqlType int16

const (
	typeChar          sqlType = 1
	typeNumeric       sqlType = 2
	typeDecimal       sqlType = 3
	typeInteger       sqlType = 4
	typeSmallInt      sqlType = 5
	typeFloat         sqlType = 6
	typeReal          sqlType = 7
	typeDouble        sqlType = 8
	typeVarChar       sqlType = 12
	typeDate          sqlType = 91
	typeTime          sqlType = 92
	typeTimestamp     sqlType = 93
	typeBinary        sqlType = -2
	typeVarBinary     sqlType = -3
	typeLongVarBinary sqlType = -4
	typeBigInt        sqlType = -5
	typeTinyInt       sqlType = -6
	typeBit           sqlType = -7
	typeWChar         sqlType = -8
	typeWVarChar      sqlType = -9
	typeWLongVarChar  sqlType = -10

	// Db2's own. Its CLOB, DBCLOB and XML are long text, as any unknown type is.
	typeBoolean    sqlType = 16
	typeGraphic    sqlType = -95
	typeVarGraphic sqlType = -96
	typeBLOB       sqlType = -98
	typeDecFloat   sqlType = -360
)

// function is the address of one in the driver manager.
type function uintptr

type api struct {
	allocHandle, freeHandle, setEnvAttr, getDiagRec           function
	driverConnect, disconnect, setConnectAttr, getConnectAttr function
	endTran, setStmtAttr, freeStmt, cancel                    function
	bindParameter, execDirect, rowCount                       function
	numResultCols, describeCol, bindCol, fetch, getData       function
}

// A library is loaded for the whole process, and is never unloaded.
var loadManager = sync.OnceValues(func() (*api, error) { return loadFirst(managers()) })

func loadFirst(libraries []string) (*api, error) {
	find, err := openLibrary(libraries)
	if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	var a api
	for name, address := range map[string]*function{
		"SQLAllocHandle": &a.allocHandle, "SQLFreeHandle": &a.freeHandle, "SQLSetEnvAttr": &a.setEnvAttr,
		"SQLGetDiagRecW": &a.getDiagRec, "SQLDriverConnectW": &a.driverConnect, "SQLDisconnect": &a.disconnect,
		"SQLSetConnectAttrW": &a.setConnectAttr, "SQLGetConnectAttrW": &a.getConnectAttr, "SQLEndTran": &a.endTran,
		"SQLSetStmtAttrW": &a.setStmtAttr, "SQLFreeStmt": &a.freeStmt, "SQLCancel": &a.cancel,
		"SQLBindParameter": &a.bindParameter, "SQLExecDirectW": &a.execDirect, "SQLRowCount": &a.rowCount,
		"SQLNumResultCols": &a.numResultCols, "SQLDescribeColW": &a.describeCol, "SQLBindCol": &a.bindCol,
		"SQLFetch": &a.fetch, "SQLGetData": &a.getData,
	} {
		found, err := find(name)
		if err != nil {
			return nil, &Error{Message: fmt.Sprintf("the ODBC driver manager lacks %s; install unixODBC 2.3 or later", name)}
		}
		*address = function(found)
	}
	return &a, nil
}

// Available returns nil if there is a driver manager, or else what to install.
func Available() error {
	_, err := loadManager()
	return err
}

// indicator is an SQLLEN. IBM's 64-bit driver writes only its low half.
type indicator int64

func (i indicator) length() int { return int(int32(i)) }

func succeeded(status int16) bool { return status == success || status == successWithInfo }
