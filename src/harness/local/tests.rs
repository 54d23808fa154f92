use super::*;
#[test]
fn smoke() {
    for v in env::var("V").unwrap().split(' ') {
        let t = Instant::now();
        let b = LocalCluster::builder().on_event(|e| println!("{e:?}"));
        let c = if v.starts_with('/') { b.bin_dir(v) } else { b.version(v) }.start();
        match &c { Ok(c) => println!("{c:?} {:?}", t.elapsed()), Err(e) => println!("{v} {}", with_causes(e)) }
    }
}
