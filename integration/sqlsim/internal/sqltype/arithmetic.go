package sqltype

// Op is a binary operator as T-SQL writes it: '+', '-', '*', '/', '%', '&',
// '|' or '^'.
type Op byte

// BinaryFunc computes with two values. NULL gives NULL.
type BinaryFunc func(a, b Value) (Value, error)

var opNames = map[Op]string{
	'+': "add", '-': "subtract", '*': "multiply", '/': "divide", '%': "modulo", '&': "'&'", '|': "'|'", '^': "'^'",
}

func (op Op) isBitwise() bool { return op == '&' || op == '|' || op == '^' }

// operation is a function with the types that it takes and gives.
type operation struct {
	left, right, result Type
	apply               BinaryFunc
}

// Arithmetic compiles a op b, including concatenation and adding days to a
// datetime. The function takes the operands in their own types.
func Arithmetic(op Op, a, b Type) (Type, BinaryFunc, error) {
	o, err := planOperation(op, a, b)
	if err != nil {
		return Type{}, nil, err
	}
	left, err := Converter(a, o.left, Implicit)
	if err != nil {
		return Type{}, nil, err
	}
	right, err := Converter(b, o.right, Implicit)
	if err != nil {
		return Type{}, nil, err
	}
	return o.result, func(x, y Value) (Value, error) {
		if x.IsNull() || y.IsNull() {
			return Value{}, nil
		}
		x, err := left(x)
		if err != nil {
			return Value{}, err
		}
		if y, err = right(y); err != nil {
			return Value{}, err
		}
		return o.apply(x, y)
	}, nil
}

func planOperation(op Op, a, b Type) (operation, error) {
	t, err := Common(a, b)
	if err != nil {
		return operation{}, err
	}
	if t.Kind == KindNull {
		t = Of(Int)
	}
	switch k := t.Kind; {
	case op.isBitwise():
		if k == Bit || k.IsInteger() {
			return operation{t, t, t, bitwise(op)}, nil
		}
	case k.hasLength() && op == '+':
		return concatenation(t, a, b), nil
	case k.IsInteger() || k.IsMoney():
		return exactOperation(op, t, t, t), nil
	case k.IsDecimal():
		a, b = asDecimal(a, t), asDecimal(b, t)
		return exactOperation(op, a, b, decimalResult(op, k, a, b)), nil
	case k.IsFloat() && op != '%':
		return operation{t, t, t, floatArithmetic(op, t)}, nil
	case k.isLegacyDateTime() && (op == '+' || op == '-'):
		return operation{t, t, t, dateTimeArithmetic(op, t)}, nil
	}
	if a.Kind == b.Kind {
		return operation{}, Errorf(8117, "Operand data type %s is invalid for %s operator.", a.Kind, opNames[op])
	}
	return operation{}, Errorf(402, "The data types %s and %s are incompatible in the %s operator.", a.Kind, b.Kind, opNames[op])
}

func bitwise(op Op) BinaryFunc {
	return func(a, b Value) (Value, error) {
		switch op {
		case '&':
			return NewInt(a.num & b.num), nil
		case '|':
			return NewInt(a.num | b.num), nil
		}
		return NewInt(a.num ^ b.num), nil
	}
}

// concatenation cuts its result at 8,000 bytes unless an operand is (max).
func concatenation(common, a, b Type) operation {
	common.Kind = common.Kind.varying()
	operand := common.withLength(Max)
	result := operand
	if !a.IsMax() && !b.IsMax() {
		result = common.withLength(min(a.Length+b.Length, common.Kind.lengthLimit()))
	}
	c := conversion{to: result}
	return operation{operand, operand, result, func(x, y Value) (Value, error) { return c.fit(x.raw + y.raw) }}
}

// asDecimal returns the decimal type in which an operand takes part.
func asDecimal(t, common Type) Type {
	if t.Kind.IsNumber() {
		return DecimalOf(t.CatalogPrecision(), t.CatalogScale())
	}
	return common
}

// decimalResult applies the documented rules for precision and scale.
func decimalResult(op Op, k Kind, a, b Type) Type {
	const keptScale = 6
	scaleA, scaleB := int(a.Scale), int(b.Scale)
	whole, scale := max(a.wholeDigits(), b.wholeDigits()), max(scaleA, scaleB)
	switch op {
	case '+', '-':
		whole, scale = whole+1, min(scale, maxPrecision-whole)
	case '%':
		whole = min(a.wholeDigits(), b.wholeDigits())
	case '*':
		whole, scale = a.wholeDigits()+b.wholeDigits()+1, scaleA+scaleB
	case '/':
		whole, scale = a.wholeDigits()+scaleB, max(keptScale, scaleA+int(b.Precision)+1)
	}
	if op == '*' || op == '/' {
		scale = min(scale, max(keptScale, maxPrecision-whole))
	}
	return Type{Kind: k, Precision: uint8(min(whole+scale, maxPrecision)), Scale: uint8(scale)}
}

func exactOperation(op Op, left, right, result Type) operation {
	compute := exactFunction(op, left.CatalogScale(), right.CatalogScale(), result.CatalogScale())
	return operation{left, right, result, func(a, b Value) (Value, error) {
		if (op == '/' || op == '%') && b.num == 0 {
			return Value{}, divideByZero()
		}
		v := compute(a, b)
		if !result.holds(v) {
			return Value{}, overflow("expression", result.Kind)
		}
		return v, nil
	}}
}

func exactFunction(op Op, scaleA, scaleB, scale int) func(a, b Value) Value {
	aligned := addExact
	switch op {
	case '*':
		return func(a, b Value) Value { return rescale(multiplyExact(a, b), scaleA+scaleB, scale) }
	case '/':
		shift := scale + scaleB - scaleA
		return func(a, b Value) Value {
			return divideExact(rescale(a, 0, max(shift, 0)), rescale(b, 0, max(-shift, 0)))
		}
	case '-':
		aligned = subtractExact
	case '%':
		aligned = remainderExact
	}
	common := max(scaleA, scaleB)
	return func(a, b Value) Value {
		return rescale(aligned(rescale(a, scaleA, common), rescale(b, scaleB, common)), common, scale)
	}
}

func divideByZero() error { return Errorf(8134, "Divide by zero error encountered.") }

func floatArithmetic(op Op, t Type) BinaryFunc {
	return func(a, b Value) (Value, error) {
		switch x, y := a.Float(), b.Float(); {
		case op == '+':
			return t.fromFloat(x + y)
		case op == '-':
			return t.fromFloat(x - y)
		case op == '*':
			return t.fromFloat(x * y)
		case y == 0:
			return Value{}, divideByZero()
		default:
			return t.fromFloat(x / y)
		}
	}
}

func dateTimeArithmetic(op Op, t Type) BinaryFunc {
	return func(a, b Value) (Value, error) {
		span := b.num - day1900*ticksPerDay
		if op == '-' {
			span = -span
		}
		v, err := t.fromMoment(moment{ticks: a.num + span}, t.Kind)
		if err != nil {
			return Value{}, overflow("expression", t.Kind)
		}
		return v, nil
	}
}

// Negation compiles unary minus.
func Negation(t Type) (Type, ConvertFunc, error) {
	switch {
	case t.Kind == KindNull:
		t = Of(Int)
	case t.Kind == TinyInt:
		t = Of(SmallInt)
	case t.Kind == Bit || !t.Kind.IsNumber():
		return Type{}, nil, Errorf(8117, "Operand data type %s is invalid for minus operator.", t.Kind)
	}
	subtract := exactOperation('-', t, t, t).apply
	if t.Kind.IsFloat() {
		subtract = floatArithmetic('-', t)
	}
	return t, func(v Value) (Value, error) {
		if v.IsNull() {
			return v, nil
		}
		return subtract(NewInt(0), v)
	}, nil
}
