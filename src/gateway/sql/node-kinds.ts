/** The parts of PostgreSQL's syntax tree that a read may have. Any other is refused. */

export const READING_KINDS: ReadonlySet<string> = new Set(
  `SelectStmt ResTarget SortBy WindowDef GroupingSet CommonTableExpr CTESearchClause CTECycleClause Alias
  RangeVar RangeSubselect RangeFunction RangeTableSample RangeTableFunc RangeTableFuncCol JoinExpr ColumnDef
  List String Integer Float Boolean BitString A_Const A_Star A_Indices A_Indirection A_ArrayExpr ColumnRef
  A_Expr BoolExpr NullTest BooleanTest CaseExpr CaseWhen CoalesceExpr MinMaxExpr RowExpr SubLink GroupingFunc
  FuncCall NamedArgExpr SQLValueFunction TypeCast TypeName CollateClause XmlExpr XmlSerialize
  JsonObjectConstructor JsonArrayConstructor JsonArrayQueryConstructor JsonObjectAgg JsonArrayAgg
  JsonAggConstructor JsonKeyValue JsonValueExpr JsonOutput JsonReturning JsonFormat JsonIsPredicate
  JsonParseExpr JsonScalarExpr JsonSerializeExpr JsonFuncExpr JsonArgument JsonBehavior
  JsonTable JsonTableColumn JsonTablePathSpec`.split(/\s+/),
);

/** A member that can hold only one kind of node is written without the kind's name. */
export const KIND_OF_MEMBER: ReadonlyMap<string, string> = new Map(
  Object.entries({
    SelectStmt: ["larg", "rarg"],
    IntoClause: ["intoClause"],
    Alias: ["alias", "join_using_alias"],
    TypeName: ["typeName"],
    WindowDef: ["over"],
    CollateClause: ["collClause"],
    CTESearchClause: ["search_clause"],
    CTECycleClause: ["cycle_clause"],
    Integer: ["ival"],
    Float: ["fval"],
    Boolean: ["boolval"],
    String: ["sval"],
    BitString: ["bsval"],
    JsonAggConstructor: ["constructor"],
    JsonKeyValue: ["arg"],
    JsonValueExpr: ["value", "val", "expr", "context_item"],
    JsonOutput: ["output"],
    JsonReturning: ["returning"],
    JsonFormat: ["format"],
    JsonBehavior: ["on_empty", "on_error"],
    JsonTablePathSpec: ["pathspec"],
  }).flatMap(([kind, members]) => members.map((member) => [member, kind] as const)),
);

/** Syntax of its own to this parser, and a call of a function by that name to an older server. */
export const FUNCTION_OF_KIND: ReadonlyMap<string, string> = new Map(
  Object.entries({
    JsonObjectConstructor: "json_object",
    JsonArrayConstructor: "json_array",
    JsonArrayQueryConstructor: "json_array",
    JsonArrayAgg: "json_arrayagg",
    JsonObjectAgg: "json_objectagg",
    JsonParseExpr: "json",
    JsonScalarExpr: "json_scalar",
    JsonSerializeExpr: "json_serialize",
  }),
);

const WORDS_FOR_KIND: Record<string, string> = {
  IntoClause: "SELECT INTO",
  LockingClause: "a locking clause such as FOR UPDATE",
  ParamRef: "a parameter such as $1",
  VariableSetStmt: "SET",
  VariableShowStmt: "SHOW",
  TransactionStmt: "transaction control",
  CreateStmt: "CREATE TABLE",
  IndexStmt: "CREATE INDEX",
  ViewStmt: "CREATE VIEW",
};

/** `AlterTableStmt` is ALTER TABLE. */
export function describeKind(kind: string): string {
  return (
    WORDS_FOR_KIND[kind] ??
    kind
      .replace(/Stmt$/, "")
      .replace(/(?<=[a-z])(?=[A-Z])/g, " ")
      .toUpperCase()
  );
}
