//! What each program does to files. docs/shell-rules.md explains the notation.
//!
//! A bare `Reads` promises that no argument can make the program write or run something else.
//! If some can, list the safe options with `only`.

use super::rule::RuleEffect::{Builtin, Custom, Destroys, Overwrites, Reads, Runs, Unknown, Wraps};
use super::rule::{ProgramRule, rule, under};
use super::{
    archives, awk, builtins, code, copying, files, find, ourselves, requests, runners, sed, windows,
};
use crate::shell::risk::Reach::{Content, Whole};

#[rustfmt::skip]
pub static RULES: &[ProgramRule] = &[
    // Looking at files and text.
    rule("cat head tail wc ls dir vdir stat du df od hexdump strings nl tac rev cut paste join \
        comm tr fold fmt pr", Reads),
    rule("grep egrep fgrep zgrep zegrep zcat gzcat bzcat xzcat diff cmp column expand unexpand \
        colrm look tsort", Reads),
    rule("md5 md5sum sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum cksum sum jq \
        numfmt zipinfo", Reads),
    rule("basename dirname realpath readlink pathchk lsattr getfacl namei readelf objdump size \
        otool mdfind eza exa lsd", Reads),
    rule("ggrep gls gcat ghead gtail gstat gwc more tokei locate", Reads),
    rule("zstdcat", Reads).writes("-o=").only("-c -d -f -q --stdout --decompress --force --quiet"),
    rule("diff3", Reads).when(&[("--diff-program=", Unknown)]),
    rule("nm", Reads).when(&[("--plugin= -plugin=", Unknown)]),
    rule("mdls", Reads).writes("-plist= --plist=").only("-name= -raw -nullMarker= --name= --raw"),
    rule("sort gsort", Reads)
        .writes("-o= --output=")
        .only("-b -c -C -d -f -g -h -i -k= -m -M -n -r -R -s -S= -t= -u -V -z --key= --reverse \
            --unique --numeric-sort --human-numeric-sort --general-numeric-sort --version-sort \
            --field-separator= --ignore-case --stable --check? --zero-terminated \
            --ignore-leading-blanks --random-sort --parallel="),
    rule("uniq", Overwrites(1))
        .only("-c -d -D -i -u -z -f= -s= -w= --count --repeated --unique --ignore-case \
            --skip-fields= --skip-chars= --check-chars="),
    rule("xxd", Overwrites(1))
        .only("-a -b -e -i -p -ps -plain -r -u -c= -g= -l= -s= -o= -len= -cols="),
    rule("shuf gshuf", Reads)
        .writes("-o= --output=")
        .only("-e -r -z -i= -n= --head-count= --input-range= --echo"),
    rule("base64 base32", Reads)
        .writes("-o= --output=")
        .only("-d -D -i -w= -b= --decode --wrap= --ignore-garbage")
        .operands(1),
    rule("iconv", Reads)
        .writes("-o= --output=")
        .only("-f= -t= -c -l -s --from-code= --to-code= --list"),
    rule("tree", Reads)
        .writes("-o=")
        .only("-a -d -f -i -l -p -s -h -u -g -D -F -C -n -J -X -t -r -v -Q -L= -I= -P= --dirsfirst \
            --noreport --prune --du --gitignore --charset= --filelimit= --sort="),
    rule("file", Reads)
        .only("-b -i -I -L -h -k -z -s -N --brief --mime --mime-type --mime-encoding \
            --dereference"),
    rule("less", Reads).writes("-o= -O=").only("-N -R -r -S -F -X -i"),
    rule("bat batcat", Reads)
        .only("-n -p -A -P -l= -r= --plain --number --style= --language= --line-range= --color= \
            --paging= --no-pager"),
    rule("rg", Reads)
        .with("-e= -f= -g= -t= -T= -m= -A= -B= -C= -r= --regexp= --glob= --type=")
        .when(&[("--pre= --hostname-bin=", Unknown)]),
    rule("ag ack", Reads).when(&[("--pager= --output=", Unknown)]),
    rule("cloc", Reads).only("--exclude-dir= --include-lang= --by-file --quiet --json"),
    rule("xmllint", Reads).writes("-o= --output=").only("--noout --format --xpath="),
    rule("yq", Reads)
        .only("-r -P -C -M -e -o= -p= --output-format=")
        .when(&[("-i --inplace --in-place", Custom(files::edit_in_place))]),
    rule("find gfind", Custom(find::find)),
    rule("fd fdfind", Custom(find::fd)),
    rule("sed gsed", Custom(sed::judge))
        .only("-n -E -r -s -u -z -e= -l --quiet --silent --expression= --regexp-extended \
            --null-data --posix --separate")
        .when(&[("-i? -I? --in-place?", Custom(files::edit_in_place)), ("-f= --file=", Unknown)]),
    rule("awk gawk mawk nawk", Custom(awk::judge))
        .options_first()
        .only("-F= -v= --field-separator= --assign=")
        .when(&[("-i= --include=", Custom(files::edit_in_place))]),

    // The shell and the system.
    rule("echo true false : pwd test [ seq expr sleep yes factor cal wait type which whereis \
        whatis help umask times", Reads),
    rule("whoami id groups uname nproc uptime free ps pgrep pidof pstree lsof w who users last \
        logname tty locale getconf", Reads),
    rule("printenv lscpu lsblk lsusb lspci lsb_release sw_vers vm_stat vmstat iostat netstat \
        getent tput clear pbpaste shift", Reads),
    rule("break continue", Reads),
    rule("jobs", Reads).only("-l -p -r -s").when(&[("-x", Wraps(0))]),
    rule("date gdate", Custom(files::date))
        .only("-u -R -I? -j -d= -r= -v= -f= --utc --date= --iso-8601? --rfc-3339= --reference="),
    rule("hostname", Reads).only("-f -s -i -I -d").operands(0),
    rule("ss", Reads).only("-a -l -n -p -t -u -x -s -H -e -i -m -o -r -w"),
    rule("top", Reads).only("-b -n= -l= -o= -p="),
    rule("man", Reads).only("-k -f -w"),
    rule("alias dirs ulimit", Reads).only("-p -a -n -v").operands(0),
    rule("history", Reads).only("").operands(0),
    rule("set", Reads).only("-e -u -x -v -o= -E -f"),
    rule("cd pushd", Builtin(builtins::change_folder)).only("-L -P"),
    rule("popd", Builtin(builtins::pop_folder)),
    rule("exit return", Builtin(builtins::exit)),
    rule("read mapfile readarray", Builtin(builtins::read)).only("-r -s -t -a -d= -n= -N= -p= -u="),
    rule("printf", Builtin(builtins::printf)).options_first().with("-v="),
    rule("mkdir", Custom(files::make_folders)).with("-m= --mode="),
    rule("touch chmod chown chgrp mktemp kill pkill split make gmake pytest tsc ruff black eslint \
        prettier mypy gcc clang cmake", Unknown),

    // Deleting.
    rule("rm grm rmdir unlink srm trash trash-put rimraf del-cli", Destroys(Whole)),
    rule("shred gshred wipe", Destroys(Content)).with("-n= -s= --iterations= --size="),
    rule("del erase rd", Custom(windows::delete)),
    rule("remove-item clear-content set-content move-item rename-item \
        out-file", Custom(windows::cmdlet_in_bash)),
    rule("mkfs mkfs.ext4 mkfs.vfat mkfs.xfs wipefs", Destroys(Content)).with("-t= -L="),
    rule("gzip gunzip bzip2 bunzip2 xz unxz lzma compress uncompress \
        pigz", Custom(archives::compress))
        .with("-f -q -r -v -n -T= -S= -C= -F= -M= --force --best --fast")
        .when(&[
            ("-c --stdout --to-stdout", Reads),
            // Of several modes, the last one counts.
            ("-d -z --decompress", Custom(archives::compress)),
            ("-l -t --list --test", Reads),
            ("-k --keep", Custom(archives::compress)),
        ]),
    rule("zstd unzstd", Unknown).writes("-o=").when(&[("--rm", Destroys(Whole))]),

    // Overwriting.
    rule("truncate gtruncate", Destroys(Content)).with("-s= -r= --size= --reference="),
    rule("tee sponge", Overwrites(0)).only("-i -p").when(&[("-a --append", Unknown)]),
    rule("dd gdd", Custom(files::dd)),
    rule("mv gmv", Custom(copying::rename))
        .with("-t= -S= -T -n --target-directory= --suffix= --no-target-directory --no-clobber"),
    rule("rename", Custom(files::edit_in_place)),
    rule("cp gcp ditto scp", Custom(copying::copy))
        .with("-t= -S= -T --target-directory= --suffix= --no-target-directory")
        .when(&[("-n --no-clobber", Unknown)]),
    rule("install", Custom(copying::copy))
        .with("-m= -o= -g= -t= -T --mode= --owner= --group= --target-directory=")
        .when(&[("-d --directory", Unknown)]),
    rule("ln", Unknown)
        .with("-t= -T -n -h --target-directory= --no-dereference")
        .when(&[("-f -F --force", Custom(copying::copy))]),
    rule("rsync", Custom(copying::rsync))
        .with("-e= -f= --rsh= --exclude= --include= --filter= --exclude-from= --include-from= \
            --files-from= --del --delete --delete-after --delete-before --delete-during \
            --delete-delay --delete-excluded --remove-source-files")
        .when(&[("-n --dry-run", Unknown)]),
    rule("tar gtar bsdtar", Custom(archives::tar)),
    rule("unzip", Unknown)
        .with("-q -j -d=")
        .when(&[("-o", Custom(archives::unzip)), ("-x", Unknown), ("-l -t -p -c -v -Z -z", Reads)]),
    rule("zip", Unknown)
        .with("-x= -i=")
        .when(&[("-m --move", Destroys(Whole)), ("-d --delete", Custom(files::edit_in_place))]),
    rule("7z 7za", Custom(archives::seven_zip)),
    rule("dos2unix unix2dos sd", Custom(files::edit_in_place)),
    rule("patch", Unknown)
        .with("-p= -i= -d=")
        .writes("-o= --output=")
        .when(&[("--dry-run", Unknown), ("-R --reverse", Custom(files::somewhere_here))]),
    rule("sqlite3", Custom(code::sqlite)),
    rule("curl", Custom(requests::fetch))
        .network()
        .writes("-o= --output= -D= --dump-header= -c= --cookie-jar=")
        .only("-s -S -L -f -I -i -k -v -g -G -N -4 -6 -H= -A= -m= -u= -X= -w= -b= -e= -r= --silent \
            --show-error --location --fail --fail-with-body --head --include --verbose --header= \
            --max-time= --connect-timeout= --retry= --retry-delay= --retry-connrefused \
            --max-redirs= --compressed --insecure --request= --write-out= --user= --user-agent= \
            --cookie= --referer= --range= --resolve= --noproxy= --globoff --get --no-buffer \
            --no-progress-meter --http1.1 --http2"),
    rule("wget", Custom(requests::wget))
        .network()
        .writes("-O= --output-document= -o= --output-file=")
        .only("-q -S -T= -t= --quiet --server-response --timeout= --tries= --no-check-certificate"),
    rule("ping dig nslookup host", Reads).network(),
    rule("ssh sftp nc http", Unknown).network(),
    rule("openssl", Unknown).writes("-out= -keyout="),
    rule("pandoc", Unknown).writes("-o= --output="),

    // Running another command.
    rule("sudo doas", Wraps(0))
        .only("-u= -g= -p= -C= -n -E -H -k -S --user= --group= --preserve-env? --non-interactive")
        .when(&[
            ("-i -R= --login --chroot=", Custom(runners::in_unknown_folder)),
            ("-D= --chdir=", Custom(runners::in_named_folder)),
        ]),
    rule("command", Wraps(0)).only("-p").when(&[("-v -V", Reads)]),
    rule("exec builtin busybox setsid noglob nocorrect { !", Wraps(0)).only("-f -c -l -a="),
    rule("nice gnice", Wraps(0)).only("-n= --adjustment="),
    rule("arch", Wraps(0))
        .only("-arm64 -arm64e -x86_64 -x86_64h -i386 -arch= -c -d=")
        .when(&[("-e=", Custom(runners::with_variables))]),
    rule("ionice", Wraps(0)).only("-c= -n= -t"),
    rule("stdbuf gstdbuf", Wraps(0)).only("-i= -o= -e= --input= --output= --error="),
    rule("time gtime", Wraps(0)).writes("-o= --output=").only("-p -v -l -f="),
    rule("timeout gtimeout", Wraps(1))
        .only("-s= -k= -v --signal= --kill-after= --foreground --preserve-status"),
    rule("caffeinate", Wraps(0)).with("-t= -w=").never_read_only(),
    rule("nohup gnohup unbuffer chronic coproc strace ltrace xvfb-run fakeroot \
        winpty", Wraps(0))
        .with("-o= -e= -t=")
        .never_read_only(),
    rule("taskset chrt", Wraps(1)).never_read_only(),
    rule("npx bunx pnpx uvx shx cross-env", Wraps(0)).with("-p= --package=").never_read_only(),
    under("pnpm|yarn|bun|yarn run|bun run", "rimraf del-cli", Destroys(Whole)),
    under("bundle", "exec", Wraps(0)).never_read_only(),
    rule("env genv", Runs(runners::env))
        .only("-i -0 -u= -C= -S= --unset= --chdir= --split-string= --ignore-environment")
        .when(&[("-P=", Runs(runners::env_with_own_path))]),
    rule("xargs gxargs", Custom(runners::xargs))
        .options_first()
        .only("-0 -r -t -x -i? -I= -J= -n= -L= -P= -d= -s= -a= -E= -R= -S= -o --null \
            --no-run-if-empty --max-args= --max-procs= --delimiter= --replace? --arg-file="),
    rule("parallel", Custom(runners::parallel))
        .options_first()
        .with("-j= -n= -I= --jobs=")
        .never_read_only(),
    rule("sh bash zsh dash ksh ash", Custom(runners::shell))
        .options_first()
        .only("-c -e -u -x -l -s -v -o= -O= --login --norc --noprofile --posix")
        .when(&[("-n", Custom(runners::check_syntax))]),
    rule("script", Custom(runners::record_session))
        .with("-c= --command= -t=")
        .never_read_only(),
    rule("fish su", Custom(runners::command_option))
        .with("-c= --command=")
        .never_read_only(),
    rule("hyperfine concurrently", Custom(runners::each_operand))
        .with("-p= -s= -c= --prepare= --setup= --cleanup= --conclude=")
        .never_read_only(),
    rule("eval trap", Custom(runners::evaluate)).options_first().never_read_only(),
    rule("watch", Runs(runners::evaluate)).with("-n= -q= --interval= --equexit=").never_read_only(),
    rule("powershell pwsh", Custom(windows::powershell)),
    rule("cmd", Custom(windows::cmd)),
    rule("python py pypy node nodejs deno bun tsx php lua rscript", Custom(code::interpreter))
        .options_first()
        .with("-c= -e= -p= -r= -m= -v -V --eval= --print="),
    rule("perl ruby", Custom(code::interpreter))
        .with("-e= -E= -M= -I= -r= -v")
        .when(&[("-i?", Custom(files::edit_in_place))]),
    rule("claude-backup", Custom(ourselves::judge))
        .with("-C= --allow= --allow-public --check --encrypt --force --identity= --remote= --yes"),
];
