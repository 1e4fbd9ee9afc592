//! The commands with which frameworks and migration tools empty a database. One step back is not among them.

use super::clients::ClientOperands::{Query, Server};
use super::clients::QueryLanguage::{Code, Sql};
use super::clients::client;
use super::conditions::{ends_line, goes_to_start, has_no_count, sets_version_zero};
use super::sql_lexer::SqlFlavor::{MySql, Postgres};
use super::sqlite_projects;
use super::tool::{LossTool, loses, queries, resets, tool};
use crate::shell::out_of_reach::LossKind::Database;

const CHANGED_BY_SCHEMA: &str = "the data that does not fit the new schema";

#[rustfmt::skip]
pub static TOOLS: &[LossTool] = &[
    // JavaScript. Prisma and its like heed no NODE_ENV.
    tool("prisma", &[
        resets("migrate reset"),
        resets("db push").needs("--force-reset"),
        loses("db push", Database, CHANGED_BY_SCHEMA).needs("--accept-data-loss"),
        queries("db execute", client(Sql(Postgres), Server).files("--file")),
    ])
    .valued("--schema --config --url --file")
    .elsewhere("--url")
    .settings("--schema --config")
    .stages(".env")
    .sqlite(sqlite_projects::prisma),
    tool("drizzle-kit", &[loses("push|push:*", Database, CHANGED_BY_SCHEMA).needs("--force")])
        .valued("--config")
        .elsewhere("--url --host --port --database")
        .settings("--config")
        .stages(".env"),
    tool("sequelize sequelize-cli", &[resets("db:drop|db:migrate:undo:all|db:seed:undo:all").unless("--to")])
        .valued("--env --url --config --options-path")
        .elsewhere("--url")
        .settings("--config --options-path")
        .stages("--env NODE_ENV"),
    tool("typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm", &[
        resets("schema:drop"),
        queries("query", client(Sql(Postgres), Query)),
    ])
    .valued("-d --dataSource -f --config -c --connection")
    .settings("-d --dataSource -f --config -c --connection")
    .stages("NODE_ENV"),
    tool("knex", &[resets("migrate:rollback").needs("--all")])
        .valued("--env --knexfile --cwd")
        .elsewhere("--connection")
        .settings("--knexfile --cwd")
        .stages("--env NODE_ENV"),
    tool("mikro-orm mikro-orm-esm", &[
        resets("schema:drop|schema:fresh").needs("-r --run"),
        resets("migration:fresh"),
    ])
    .elsewhere("--config --contextName")
    .stages("NODE_ENV"),
    tool("ace payload", &[
        resets("migration:fresh|migration:refresh|migration:reset|db:wipe|db:truncate"),
        resets("migrate:fresh|migrate:refresh|migrate:reset"),
    ])
    .elsewhere("-c --connection")
    .stages("NODE_ENV"),

    // Ruby and Elixir.
    tool("rails rake hanami", &[
        loses("... db:drop:all|db:purge:all", Database, "the databases of every environment").elsewhere(),
        resets("... db:drop|db:drop:*|db:reset|db:reset:*|db:purge|db:truncate_all|db:seed:replant"),
        resets("... db:schema:load|db:schema:load:*|db:structure:load|db:migrate:reset"),
        resets("... db:migrate").only_if(sets_version_zero),
        resets("db drop"),
        queries("runner|r|console|c", client(Code("#"), Query)),
        queries("db|dbconsole", client(Sql(Postgres), Server)),
    ])
    .valued("-e --environment")
    .dry_runs("-n -T -D -W -P --tasks --describe --where --prereqs")
    .elsewhere("--database --db -C -f --rakefile")
    .stages("-e --environment RAILS_ENV RACK_ENV HANAMI_ENV")
    .sqlite(sqlite_projects::rails),
    tool("mix", &[
        resets("... ecto.drop|ecto.reset|ash.reset|ash_postgres.drop"),
        resets("ecto.rollback").needs("--all"),
    ])
    .elsewhere("-r --repo")
    .stages("MIX_ENV"),

    // Python.
    tool("manage.py django-admin django", &[
        resets("flush|reset_db|reset_schema"),
        loses("migrate", Database, "the tables of a Django app").only_if(goes_to_start),
        queries("shell|shell_plus", client(Code("#"), Server).texts("-c --command")),
        queries("dbshell", client(Sql(Postgres), Server).texts("-c -e")),
    ])
    .valued("--settings --configuration --pythonpath --database -c --command -e")
    .dry_runs("--plan --fake --check")
    .elsewhere("--database -R --router -D --dbname")
    .settings("--configuration --pythonpath")
    .stages("--settings DJANGO_SETTINGS_MODULE DJANGO_ENV")
    .sqlite(sqlite_projects::django),
    tool("alembic flask", &[
        resets("downgrade").only_if(goes_to_start),
        resets("db downgrade").only_if(goes_to_start),
    ])
    .valued("-c --config -x -n --name -A --app -e --env-file -d --directory")
    .dry_runs("--sql")
    .elsewhere("-x -n --name")
    .settings("-c --config -A --app -e --env-file -d --directory")
    .stages("FLASK_ENV APP_ENV"),

    // PHP.
    tool("artisan", &[
        resets("migrate:fresh|migrate:refresh|migrate:reset|db:wipe").unless("--step"),
        queries("tinker", client(Code("//"), Server).texts("--execute")),
    ])
    .valued("--env --database --execute")
    .elsewhere("--database")
    .stages("--env APP_ENV")
    .sqlite(sqlite_projects::laravel),
    tool("console doctrine", &[
        resets("doctrine:database:drop|doctrine:schema:drop|orm:schema-tool:drop|d:d:d|d:s:d")
            .needs("-f --force"),
        resets("doctrine:fixtures:load|d:f:l").unless("--append"),
        resets("doctrine:migrations:migrate|d:m:m").only_if(goes_to_start),
        queries("dbal:run-sql|doctrine:query:sql", client(Sql(Postgres), Query)),
    ])
    .valued("-e --env")
    .elsewhere("-c --connection --em")
    .stages("-e --env APP_ENV"),
    tool("wp wp-cli", &[
        resets("db drop|reset|clean"),
        resets("site empty"),
        queries("db query", client(Sql(MySql), Query)),
    ])
    .elsewhere("--ssh --http --url --path"),
    tool("drush", &[resets("sql-drop|sql:drop|site-install|site:install|si")])
        .elsewhere("--db-url --database --uri -l --root -r"),

    // Java and .NET.
    tool("flyway", &[resets("... clean")])
        .single_dash_names()
        .elsewhere("-url -environment -configfiles -schemas -workingdirectory"),
    tool("liquibase", &[resets("drop-all|dropAll")])
        .elsewhere("--url --defaults-file --defaultsFile --schemas"),
    tool("mvn mvnw", &[resets("... flyway:clean|liquibase:dropAll")])
        .valued("-D -P -f")
        .elsewhere("-D -P -f"),
    tool("gradle gradlew", &[resets("... flywayClean|:flywayClean|dropAll|liquibaseDropAll")])
        .valued("-D -P -p -x --task")
        .dry_runs("-m")
        .elsewhere("-D -P -p"),
    tool("dotnet dotnet-ef", &[
        resets("ef database drop"),
        resets("database drop"),
        resets("ef database update").only_if(goes_to_start),
        resets("database update").only_if(goes_to_start),
    ])
    .valued("-p --project -s --startup-project --environment")
    .elsewhere("--connection -c --context")
    .settings("-p --project -s --startup-project")
    .stages("--environment ASPNETCORE_ENVIRONMENT DOTNET_ENVIRONMENT"),

    // Rust and Go.
    tool("diesel sqlx", &[
        resets("database|db drop|reset"),
        resets("migration revert|redo").needs("-a --all"),
    ])
    .valued("-D --database-url --config --config-file")
    .elsewhere("-D --database-url")
    .settings("--config --config-file")
    .stages(".env")
    .sqlite(sqlite_projects::by_database_url),
    tool("cargo", &[resets("sqlx database|db drop|reset")])
        .valued("-D --database-url")
        .elsewhere("-D --database-url")
        .sqlite(sqlite_projects::by_database_url),
    tool("sea-orm-cli", &[resets("migrate fresh|refresh|reset")]).elsewhere("-u --database-url -s --database-schema"),
    tool("dbmate", &[resets("drop")])
        .valued("-u --url -e --env")
        .elsewhere("-u --url -e --env --env-file")
        .stages(".env")
        .sqlite(sqlite_projects::by_database_url),
    tool("goose", &[
        resets("reset"),
        resets("down-to").only_if(goes_to_start),
        resets("... reset").only_if(ends_line).elsewhere(),
        resets("... down-to").only_if(goes_to_start).elsewhere(),
    ])
    .single_dash_names()
    .valued("-dir -table -env")
    .elsewhere("-env"),
    tool("migrate", &[resets("drop"), resets("down").only_if(has_no_count)])
        .single_dash_names()
        .valued("-path -source -database")
        .elsewhere("-database"),
    tool("atlas", &[resets("schema clean")]).elsewhere("-u --url --env -c --config"),
];
