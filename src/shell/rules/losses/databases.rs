//! The clients of databases, and the tools of those that host them. docs/shell-rules.md explains the notation.

use super::clients::ClientOperands::{
    Database as DatabaseOperand, DatabaseAndScripts, DatabaseThenQueries, FileThenQueries, Query,
    Server,
};
use super::clients::QueryLanguage::{Code, Cypher, Mongo, Redis, Sql};
use super::clients::client;
use super::conditions::{has_no_script, has_operand, is_top_of_tree, names_data_addon};
use super::sql_lexer::SqlFlavor::{Cql, MySql, Postgres, SqlServer, Sqlite};
use super::tool::{LossTool, loses, queries, tool};
use crate::shell::out_of_reach::LossKind::{Bucket, Database, Infrastructure, Volume};

const POSTGRES_SERVER: &str = "-h --host -p --port";
const MYSQL_SERVER: &str = "-h --host -P --port -S --socket --login-path --defaults-file \
    --defaults-extra-file --defaults-group-suffix";
const MYSQL_VALUED: &str = "-e --execute -D --database -h --host -P --port -S --socket -u --user -p? \
    --protocol --default-character-set --init-command --login-path";

#[rustfmt::skip]
pub static TOOLS: &[LossTool] = &[
    // Clients.
    tool("psql pgcli", &[
        queries("", client(Sql(Postgres), DatabaseOperand)
            .texts("-c --command").files("-f --file").database("-d --dbname PGDATABASE")),
    ])
    .valued("-c --command -f --file -d --dbname -h --host -p --port -U --username -v --set \
        --variable -o --output -L --log-file -F --field-separator -R -P --pset -T")
    .dry_runs("-l --list -V --version")
    .elsewhere(POSTGRES_SERVER),
    tool("dropdb", &[loses("", Database, "the database {}").names_databases().only_if(has_operand)])
        .valued("-h --host -p --port -U --username --maintenance-db")
        .elsewhere("-h --host -p --port --maintenance-db"),
    tool("pg_restore", &[
        loses("", Database, "the present tables of the database {}")
            .needs("-c --clean").unless("-C --create").named_by("-d --dbname").names_databases()
            .only_if(|call| call.line.has("-d --dbname")),
        loses("", Database, "the database that the dump was made of")
            .needs("-c --clean").elsewhere().only_if(|call| call.line.has("-d --dbname")),
    ])
    .valued("-d --dbname -h --host -p --port -U --username -f -F -j -n -N -t -L -I -P -S -T")
    .dry_runs("-l --list")
    .elsewhere(POSTGRES_SERVER),
    tool("pg_dropcluster", &[loses("", Database, "a PostgreSQL server's data").elsewhere()]),
    tool("mysql mariadb mycli", &[
        queries("", client(Sql(MySql), DatabaseOperand)
            .texts("-e --execute --init-command").database("-D --database")),
    ])
    .valued(MYSQL_VALUED)
    .elsewhere(MYSQL_SERVER),
    tool("mysqladmin mariadb-admin", &[loses("drop", Database, "the database {}").names_databases()])
        .valued(MYSQL_VALUED)
        .elsewhere(MYSQL_SERVER),
    tool("sqlite3 sqlite litecli duckdb", &[
        queries("", client(Sql(Sqlite), FileThenQueries).texts("-cmd -c -s -e").files("-init -f")),
    ])
    .single_dash_names()
    .valued("-cmd -c -s -e -init -f -separator -newline -nullvalue -vfs")
    .dry_runs("-readonly"),
    tool("mongosh mongo", &[
        queries("", client(Mongo, DatabaseAndScripts).texts("--eval").files("-f --file")),
    ])
    .valued("--eval -f --file --host --port -u --username -p --password --authenticationDatabase \
        --authenticationMechanism --apiVersion --tlsCAFile --tlsCertificateKeyFile")
    .elsewhere("--host --port"),
    tool("mongorestore mongoimport", &[
        loses("", Database, "the present collections of the database {}")
            .needs("--drop").named_by("-d --db").names_databases(),
    ])
    .valued("-d --db -h --host --port --uri -u -p -c")
    .dry_runs("--dryRun")
    .elsewhere("-h --host --port --uri"),
    tool("redis-cli valkey-cli keydb-cli", &[queries("", client(Redis, Query).database("-n"))])
        .valued("-h -p -s -u -a -n -r -i -d -t --user --pass --cacert --cert --key --sni --pattern")
        .elsewhere("-h -p -s -u"),
    tool("clickhouse-client clickhouse", &[
        queries("client", client(Sql(MySql), Server)
            .texts("-q --query").files("--queries-file").database("-d --database")),
        queries("", client(Sql(MySql), Server)
            .texts("-q --query").files("--queries-file").database("-d --database"))
            .only_if(|call| call.operand(0) != Some("local")),
    ])
    .valued("-q --query --queries-file -d --database -h --host --port -u --user --password")
    .elsewhere("-h --host --port --connection"),
    tool("sqlcmd", &[
        queries("", client(Sql(SqlServer), Server).texts("-Q -q --query").files("-i").database("-d")),
    ])
    .valued("-Q -q --query -i -d -S -U -P -o -v -h -s -t -l -w")
    .elsewhere("-S"),
    tool("invoke-sqlcmd", &[
        queries("", client(Sql(SqlServer), Query)
            .texts("-query").files("-inputfile").database("-database")),
    ])
    .single_dash_names()
    .valued("-query -inputfile -database -serverinstance -connectionstring -username -password")
    .elsewhere("-serverinstance -connectionstring"),
    tool("cqlsh", &[
        queries("", client(Sql(Cql), Server)
            .texts("-e --execute").files("-f --file").database("-k --keyspace")),
    ])
    .valued("-e --execute -f --file -k --keyspace -u --username -p --password"),
    tool("cockroach", &[
        queries("sql", client(Sql(Postgres), Server)
            .texts("-e --execute").files("-f --file").database("-d --database")),
    ])
    .valued("-e --execute -f --file -d --database --host --port -p --url -u --user --certs-dir")
    .elsewhere("--host --port -p --url"),
    tool("cypher-shell", &[queries("", client(Cypher, Query).files("-f --file").database("-d --database"))])
        .valued("-f --file -d --database -a --address --uri -u --username -p --password --format")
        .elsewhere("-a --address --uri"),
    tool("influx", &[loses("bucket delete", Database, "the InfluxDB bucket {}").named_by("-n --name")])
        .valued("-n --name")
        .hosted(),
    tool("kafka-topics kafka-topics.sh", &[
        loses("", Database, "the Kafka topic {}").needs("--delete").named_by("--topic"),
    ])
    .valued("--topic")
    .hosted(),

    // Inline code, which may connect to anything.
    tool("python py pypy", &[queries("", client(Code("#"), Server).texts("-c")).only_if(has_no_script)])
        .valued("-c -m -W -X")
        .hosted(),
    tool("ruby", &[queries("", client(Code("#"), Server).texts("-e")).only_if(has_no_script)])
        .valued("-e -r -I")
        .hosted(),
    tool("node nodejs bun tsx ts-node", &[
        queries("", client(Code("//"), Server).texts("-e --eval -p --print")).only_if(has_no_script),
    ])
    .valued("-e --eval -p --print -r --require --import --input-type --env-file")
    .hosted(),

    // Hosts.
    tool("supabase", &[
        loses("db reset", Database, "the database of the linked Supabase project").needs("--linked"),
        loses("db reset", Database, "the Supabase database at that URL").needs("--db-url"),
        loses("db reset", Database, "the local Supabase database"),
        queries("db query", client(Sql(Postgres), Query).files("-f --file")),
        loses("stop", Volume, "the data volumes of the local Supabase").needs("--no-backup"),
        loses("projects delete", Infrastructure, "the Supabase project {}").elsewhere(),
        loses("branches delete", Database, "the Supabase branch {}").elsewhere(),
        loses("storage rm", Bucket, "the objects under {}").needs("-r --recursive").elsewhere(),
    ])
    .valued("--db-url --workdir --project-ref --project-id -f --file")
    .elsewhere("--linked --db-url --project-ref --project-id --all")
    .settings("--workdir"),
    tool("wrangler", &[
        queries("d1 execute", client(Sql(Sqlite), DatabaseOperand).texts("--command").files("--file")),
        loses("d1 delete", Database, "the D1 database {}").elsewhere(),
        loses("r2 bucket delete", Bucket, "the bucket {}").elsewhere(),
        loses("kv namespace delete", Database, "a KV namespace").elsewhere(),
        loses("kv:namespace delete", Database, "a KV namespace").elsewhere(),
    ])
    .valued("--command --file -e --env -c --config --persist-to")
    .elsewhere("--remote --preview -e --env --persist-to")
    .settings("-c --config"),
    tool("turso", &[
        loses("db destroy", Database, "the Turso database {}"),
        loses("group destroy", Database, "the databases of the Turso group {}"),
        queries("db shell", client(Sql(Sqlite), DatabaseThenQueries)),
    ])
    .hosted(),
    tool("pscale", &[
        loses("database|db delete|rm", Database, "the PlanetScale database {}"),
        loses("branch delete|rm", Database, "a branch of a PlanetScale database"),
        queries("shell", client(Sql(MySql), DatabaseOperand)),
    ])
    .hosted(),
    tool("neonctl neon", &[
        loses("projects|project delete", Infrastructure, "the Neon project {}"),
        loses("databases|database|db delete", Database, "the Neon database {}"),
        loses("branches|branch delete|reset", Database, "the data of the Neon branch {}"),
    ])
    .hosted(),
    tool("heroku", &[
        loses("pg:reset|pg:backups:restore|pg:copy", Database, "the data in a Heroku database"),
        queries("pg:psql|psql", client(Sql(Postgres), Server).texts("-c --command").files("-f --file")),
        queries("redis:cli", client(Redis, Server)),
        loses("apps:destroy|apps:delete|destroy", Infrastructure, "a Heroku app and its add-ons"),
        loses("addons:destroy|addons:remove", Database, "the add-on {}").only_if(names_data_addon),
    ])
    .valued("-a --app -r --remote -c --command -f --file --confirm")
    .hosted(),
    tool("firebase firebase-tools", &[
        loses("firestore:delete", Database, "every Firestore collection").needs("--all-collections"),
        loses("firestore:delete", Database, "the Firestore documents under {}").needs("-r --recursive"),
        loses("firestore:databases:delete", Database, "the Firestore database {}"),
        loses("database:remove", Database, "the Realtime Database under {}").only_if(is_top_of_tree),
    ])
    .valued("-P --project --token")
    .hosted(),
    tool("atlas", &[loses("clusters|cluster delete|rm", Database, "the Atlas cluster {}")]).hosted(),
    tool("bq", &[
        loses("rm", Database, "the BigQuery data in {}").unless("-j -job -routine -m -model"),
        queries("query", client(Sql(Postgres), Query)),
    ])
    .single_dash_names()
    .valued("-project_id -location")
    .dry_runs("-dry_run")
    .hosted(),
];
